// Burns CPU time under a known chain of calls, whose last function has no frame.
package main

var sink uint64

//go:noinline
func leaf(rounds int) {
	for i := 0; i < rounds; i++ {
		sink = sink*31 + uint64(i)
	}
}

//go:noinline
func middle() {
	for i := 0; i < 2000; i++ {
		leaf(100000)
	}
}

func main() {
	middle()
}
