"""What made-up cells are like: their words, forms and country, as far as enough people share them."""
