package main

type tunnelCommands struct{}
