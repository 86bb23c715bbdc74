"""Reading the files that providers give, a line at a time. Nothing here touches the database."""
