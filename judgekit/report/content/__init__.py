"""What is said of a result, as blocks that any renderer can lay out."""
