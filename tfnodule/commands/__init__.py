"""One thin file a command: parse, call, print. Each imports its work only when it runs."""
