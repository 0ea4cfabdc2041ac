BEGIN TRANSACTION;
CREATE TABLE events (number INTEGER PRIMARY KEY, id TEXT UNIQUE, payload TEXT);
INSERT INTO "events" VALUES(1,'first',NULL);
INSERT INTO "events" VALUES(2,'second','The second event');
INSERT INTO "events" VALUES(3,'third','The third event');
COMMIT;
