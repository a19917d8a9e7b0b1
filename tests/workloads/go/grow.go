// Allocates from goroutines whose stacks grow, and so move, with no C library in the process.
package main

import "fmt"

const goroutines = 8

//go:noinline
func descend(depth int) [][]byte {
	if depth == 0 {
		return nil
	}
	block := make([]byte, 1000)
	return append(descend(depth-1), block)
}

func main() {
	counts := make(chan int)
	for i := 0; i < goroutines; i++ {
		go func() { counts <- len(descend(2000)) }()
	}
	for i := 0; i < goroutines; i++ {
		fmt.Println(<-counts)
	}
}
