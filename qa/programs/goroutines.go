// goroutines COUNT: that many goroutines each call work(n) at once.  It grows its stack, sleeps for
// n times 2 ms, and returns n.  The program prints each n, with the nanoseconds that its call took.
package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"
)

const depth = 20

//go:noinline
func grow(n int) int {
	var room [64]int

	room[n%64] = n
	if n < depth {
		room[(n+1)%64] = grow(n + 1)
	}
	return room[n%64]
}

//go:noinline
func work(n int) int {
	grow(1)
	time.Sleep(time.Duration(n) * 2 * time.Millisecond)
	return n
}

func main() {
	var all sync.WaitGroup

	count, _ := strconv.Atoi(os.Args[1])
	for n := 1; n <= count; n++ {
		all.Add(1)
		go func(n int) {
			defer all.Done()
			start := time.Now()
			returned := work(n)
			fmt.Println(returned, time.Since(start).Nanoseconds())
		}(n)
	}
	all.Wait()
}
