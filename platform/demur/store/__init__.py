"""PostgreSQL: the engine, the tables, bulk copies, the queue and the embedded server."""
