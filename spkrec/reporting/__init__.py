"""Results for people to read: tables, plots and HTML pages."""
