// Package history keeps one node's copy of the cluster's runs, alerts and daily series in SQLite.
package history
