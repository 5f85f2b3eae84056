program: program.o

clean:
	rm -f program *.o *.gcda
