"""What any part may need: warnings, hashing, wording, and safety under fork and gevent."""
