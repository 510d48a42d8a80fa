"""After the fact: spans and labels in; grades, a threshold, reports and experiments out."""
