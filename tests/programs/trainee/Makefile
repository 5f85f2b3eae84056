program: program.o
