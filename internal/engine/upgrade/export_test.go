package upgrade

// Steps lets a test make the steps one by one.
var Steps = steps
