"""The single calls that are worth reading. Each kind of finding is one module."""
