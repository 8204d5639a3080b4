"""What each command does with its arguments. A module is imported only when it is called."""
