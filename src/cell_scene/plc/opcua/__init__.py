"""OPC UA: finds, reads and writes a server's tags."""
