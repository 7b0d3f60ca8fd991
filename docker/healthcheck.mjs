// Asks /healthz, not /readyz: restarting cotrail would not end an outage of Kafka.
const { COTRAIL_PORT, COTRAIL_TLS_CERT } = process.env;
const { get } = await import(COTRAIL_TLS_CERT ? 'node:https' : 'node:http');
// The certificate names the service and not loopback, and nothing secret is sent.
const request = { host: '127.0.0.1', port: COTRAIL_PORT, path: '/healthz', rejectUnauthorized: false };
get(request, ({ statusCode }) => process.exit(statusCode === 200 ? 0 : 1)).on('error', () => process.exit(1));
