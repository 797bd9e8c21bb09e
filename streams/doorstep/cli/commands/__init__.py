"""One module for each subcommand. Each imports what is slow only once it runs."""
