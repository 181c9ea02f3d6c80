"""CSV and Parquet tables as people save them: the one reader, and the one writer."""
