"""Term counts, information-bottleneck clustering and topics."""
