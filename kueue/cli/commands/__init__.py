"""One module for each command. Each reads its flags, asks for an answer and has it rendered."""
