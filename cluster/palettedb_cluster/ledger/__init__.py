"""The only code that touches PostgreSQL. `tables.sql` says what it holds."""
