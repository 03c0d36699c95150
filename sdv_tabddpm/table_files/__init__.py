"""Read and write the places where people keep tables: delimited text, Parquet, workbooks and databases."""
