"""A function for each command, which calls the public interface and prints the result."""
