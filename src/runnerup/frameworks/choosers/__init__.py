"""The places where a framework chooses other than by a chat call with tools."""
