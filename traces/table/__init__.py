"""The trace table: its columns, its checks, and questions about its rows."""
