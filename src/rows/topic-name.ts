/** Kafka's own rule, which both SQL and the command line check before a broker is asked. */
export const TOPIC_NAME = {
  pattern: /^(?!\.\.?$)[\w.-]{1,249}$/,
  rule: "a topic's name has 1 to 249 letters, digits, dots, hyphens and underscores",
};
