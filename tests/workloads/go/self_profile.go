// Writes Go's own heap profile, which has several sample types and inlined lines, to stdout.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [][]byte

func inlined() []byte {
	return make([]byte, 4096)
}

//go:noinline
func keep() {
	for i := range kept {
		kept[i] = inlined()
	}
}

func main() {
	runtime.MemProfileRate = 1
	kept = make([][]byte, 100)
	keep()
	keep()
	runtime.GC()
	if pprof.WriteHeapProfile(os.Stdout) != nil {
		os.Exit(1)
	}
}
