"""Reading recorded spans, from files and from Phoenix, into rows."""
