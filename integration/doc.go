// Package integration holds the tests that drive real carillon processes from outside, through their
// ports, signals and files. It knows no package's insides.
package integration
