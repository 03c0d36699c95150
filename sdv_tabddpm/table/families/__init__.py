"""What is learned about related tables before training: their links, their order, and each row's context."""
