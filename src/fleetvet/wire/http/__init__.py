"""HTTP: connections, the record of an exchange, and what any server may need, such as a proxy or a token."""
