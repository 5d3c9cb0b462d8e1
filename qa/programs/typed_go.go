// Prints what each of its functions is given, as "FUNCTION NAME=VALUE...".
package main

import (
	"errors"
	"fmt"
	"strings"
)

type Cart struct {
	Items int32
	Owner string
}

//go:noinline
func price(count, each, tax int) int {
	fmt.Printf("main.price count=%d each=%d tax=%d\n", count, each, tax)
	return count*each + tax
}

//go:noinline
func mixed(_ int, rate float64, name string, small int8, list []int, last uint16) {
	fmt.Printf("main.mixed name=%s small=%d len=%d last=%d\n", name, small, len(list), last)
}

//go:noinline
func stacked(flag bool, pair [2]int16, after int) {
	fmt.Printf("main.stacked second=%d after=%d\n", pair[1], after)
}

//go:noinline
func (cart *Cart) Check(limit int) (text string, err error) {
	defer fmt.Printf("main.(*Cart).Check Items=%d Owner=%s limit=%d\n", cart.Items, cart.Owner, limit)
	return cart.Owner[:2], errors.New("too many")
}

//go:noinline
func coldStart(text string) {
	fmt.Printf("main.coldStart text=%.256s...\n", text)
}

func main() {
	words := strings.ToLower("GREEN TEA")

	price(11, 22, 33)
	mixed(1, 0.5, words[:5], -2, []int{5, 6, 7}, 65535)
	stacked(true, [2]int16{3, -4}, 5)
	(&Cart{-9, words[6:]}).Check(8)
	coldStart(strings.Repeat("long", 5000))
}
