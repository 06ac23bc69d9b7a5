"""The compiled part of the interpreter, which runs a program's operations a wave at a time."""
