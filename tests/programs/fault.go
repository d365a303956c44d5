// Takes as many kB a second as its first argument says, or with 0 panics. It keeps as many Mi as the second says.
package main

import (
	"bytes"
	"os"
	"strconv"
	"time"
)

func main() {
	size, _ := strconv.Atoi(os.Args[1])
	most, _ := strconv.Atoi(os.Args[2])
	var kept [][]byte
	for {
		time.Sleep(100 * time.Millisecond)
		kept = append(kept, bytes.Repeat([]byte{1}, size*100))
		kept[0][0] = 2
		if len(kept)*size*100 > most<<20 {
			kept[0], kept = nil, kept[1:]
		}
	}
}
