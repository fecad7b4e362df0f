package main

type jarCommands struct{}
