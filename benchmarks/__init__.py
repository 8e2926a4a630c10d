"""Scripts that measure nearhit. The tests borrow their tables."""
