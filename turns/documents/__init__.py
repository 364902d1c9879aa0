"""Files that are not plain text: PDF, Word, Excel and PowerPoint files, and pictures."""
