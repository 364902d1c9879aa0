"""What a tool is, which ones a turn has, and how a call is judged and its result stored."""
