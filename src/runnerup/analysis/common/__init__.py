"""What every command needs: files, tables, statistics and wording."""
