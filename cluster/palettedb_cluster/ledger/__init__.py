"""The only code that touches PostgreSQL. `tables.sql` and `format_3.sql` say what it holds."""
