"""What programs rely on, read from the product and compared with a committed record."""
