package main

type profileFlags struct{}

type profileCommands struct{}
