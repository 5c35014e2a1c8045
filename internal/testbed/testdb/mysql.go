package testdb

import (
	"context"
	"slices"
)

// StartMySQL starts the program daemon, which is MySQL's mysqld, as [StartMariaDB]
// does MariaDB. scripts/fetch-server.sh gets that program.
func StartMySQL(ctx context.Context, daemon string, flags ...string) (*Server, error) {
	return start(ctx, "MySQL", func(at site) recipe {
		common := []string{
			daemon, "--no-defaults", "--datadir=" + at.path("data"), "--tmpdir=" + at.dir,
			"--innodb-redo-log-capacity=16M", "--skip-name-resolve", "--secure-file-priv=NULL",
		}
		return recipe{
			driver: "mysql",
			dsn:    "redfence:" + at.password + "@tcp(" + at.addr() + ")/redfence?parseTime=true",
			secret: "CREATE DATABASE redfence CHARACTER SET utf8mb4;\n" +
				"CREATE USER redfence@'127.0.0.1' IDENTIFIED BY '" + at.password + "';\n" +
				"GRANT ALL ON *.* TO redfence@'127.0.0.1' WITH GRANT OPTION;\n",
			setup: slices.Concat(common, []string{"--initialize-insecure"}),
			serve: slices.Concat(common, []string{
				"--bind-address=127.0.0.1", "--port=" + at.port, "--socket=socket", "--mysqlx=OFF",
				"--init-file=" + at.path("secret"),
			}, flags),
			stopSignal: "KILL",
		}
	})
}
