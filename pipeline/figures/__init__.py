"""Charts, pages and Perfetto files. They take plain data, and neither read files nor predict."""
