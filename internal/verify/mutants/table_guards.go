package main

func guardTest(run string) catcher { return unitTest("integration/guards", run) }

// guardRules keep a guard's marks in one place that lasts, and its work inside the fenced transaction.
var guardRules = []mutant{
	{
		"guard-mysql-autocommits", site{"fencing/mysql_session.go", `"SET SESSION autocommit = 0"`},
		`"DO 0"`, guardTest("TestMySQLKeepsNothingAfter"),
	},
	{
		"guard-mysql-forces-autocommit", site{"fencing/mysql_session.go", "autocommit != 0"},
		"true", guardTest("TestMySQLDoRestores"),
	},
	{
		"guard-mysql-without-xa", site{"fencing/mysql_session.go", `«"XA START "»+xid`},
		`"NO START "`, guardTest("TestMySQLRefusesWhatWouldEnd"),
	},
	{
		"guard-mysql-stays-writable", site{"fencing/mysql_session.go", `"SET SESSION TRANSACTION READ ONLY"`},
		`"DO 0"`, guardTest("TestMySQLWithoutXA"),
	},
	{
		"guard-mysql-hides-kept-writes", site{"fencing/mysql_session.go", "code == mysqlIncompleteRollback"},
		"false", guardTest("TestMySQLDoSaysWhen"),
	},
	{
		"guard-mysql-outlasts-context", site{"fencing/mysql_session.go", "context.AfterFunc(«ctx», rollBack)"},
		"context.WithoutCancel(ctx)", guardTest("TestMySQLFreesTheMark"),
	},
	{
		"guard-sqlite-autocommits", site{"fencing/sqlite.go", `" AS SELECT 1 AS closed"`},
		`" (closed)"`, guardTest("TestSQLiteKeepsNothingAfter"),
	},
	{
		"guard-table-hides-another", site{"fencing/sql.go", "err != nil || «found»"},
		"false", guardTest("TestCreateTableHidesNo"),
	},
	{
		"guard-table-is-a-second", site{"fencing/postgres.go", "rivals > 0"},
		"false", guardTest("TestCreateTableMakesNoSecond"),
	},
	{
		"guard-redis-evicts", site{"fencing/redis.lua", "if «policy» then"},
		"false", unitTest("fencing", "TestRedisRefusesAServer"),
	},
}
