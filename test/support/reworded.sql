-- The collision view with other names, join orders and spellings, and another limit.

CREATE TABLE pings (
  cell TEXT NOT NULL, area TEXT NOT NULL, seen TIMESTAMP NOT NULL, device TEXT NOT NULL,
  PRIMARY KEY (device, area, cell, seen)
) WITH (time_column = 'seen', slice = '15 minutes', retention = '7 days');

CREATE TABLE targets (tolerance INT NOT NULL DEFAULT 20, device TEXT PRIMARY KEY);

CREATE MATERIALIZED VIEW v AS
WITH stays AS (SELECT area, cell, slice AS period, device FROM pings GROUP BY area, cell, slice, device),
ends AS (
  SELECT period, device, area, cell
  FROM (
    SELECT slice AS period, device, area, cell,
           row_number() OVER (PARTITION BY slice, device ORDER BY seen DESC, area DESC, cell DESC) AS n
    FROM pings
  ) numbered
  WHERE n = 1
),
met AS (
  SELECT theirs.device AS other, t.device AS target, count(DISTINCT mine.period) AS periods
  FROM stays theirs, stays mine, targets t
  WHERE NOT theirs.device = t.device AND mine.cell = theirs.cell AND theirs.area = mine.area
    AND mine.period = theirs.period AND t.device = mine.device
  GROUP BY 1, 2
),
apart AS (
  SELECT theirs.device AS other, mine.device AS target,
         sum(CASE WHEN NOT (mine.area = theirs.area AND theirs.cell = mine.cell) THEN 1 ELSE 0 END) AS periods
  FROM ends theirs JOIN ends mine ON theirs.period = mine.period JOIN targets t ON mine.device = t.device
  GROUP BY theirs.device, mine.device
)
SELECT * FROM (
  SELECT row_number() OVER (PARTITION BY t.device ORDER BY met.periods DESC, apart.other ASC) AS place,
         t.device AS target, apart.other, apart.periods AS misses, met.periods AS meetings
  FROM targets t JOIN apart ON apart.target = t.device JOIN met ON met.other = apart.other AND met.target = apart.target
  WHERE t.tolerance + 1 > apart.periods
) listed
WHERE place < 11;
