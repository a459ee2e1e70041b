"""One reader for each kind of file. Each returns `Contents`, or raises `E2EError`."""
