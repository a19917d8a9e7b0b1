// Calls malloc from goroutines whose stacks grow, and so move, between the calls.
package main

// #include <stdlib.h>
// void *keep_block(long size) { void *volatile block = malloc(size); return block; }
import "C"

import (
	"fmt"
	"sync"
	"sync/atomic"
)

//go:noinline
func descend(depth int) int64 {
	var ballast [64]int64
	if depth == 0 {
		return 0
	}
	C.keep_block(1000)
	ballast[depth%64] = int64(depth)
	return descend(depth-1) + ballast[depth%64]
}

func main() {
	var sum atomic.Int64
	var running sync.WaitGroup
	for i := 0; i < 8; i++ {
		running.Add(1)
		go func() {
			defer running.Done()
			sum.Add(descend(200))
		}()
	}
	running.Wait()
	fmt.Println(sum.Load())
}
