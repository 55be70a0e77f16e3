"""One file per command. Each calls the public interface and prints the result."""
