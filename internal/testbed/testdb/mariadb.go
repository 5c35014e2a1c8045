package testdb

import (
	"context"
	"slices"

	_ "github.com/go-sql-driver/mysql" // registers "mysql"
)

// StartMariaDB starts MariaDB with its default durability, passing it any
// further flags, such as "--innodb-flush-log-at-trx-commit=0". ctx limits the
// start alone.
func StartMariaDB(ctx context.Context, flags ...string) (*Server, error) {
	install, err := find("mariadb-install-db", "/usr/bin", "mariadb-server")
	if err != nil {
		return nil, err
	}
	daemon, err := find("mariadbd", "/usr/sbin", "mariadb-server")
	if err != nil {
		return nil, err
	}
	return start(ctx, "MariaDB", func(at site) recipe {
		// A server that starts deletes the temporary tables it finds, so each needs its own tmpdir.
		common := []string{"--no-defaults", "--datadir=" + at.path("data"), "--tmpdir=" + at.dir, "--innodb-log-file-size=16M", "--skip-name-resolve"}
		return recipe{
			driver: "mysql",
			dsn:    "redfence:" + at.password + "@tcp(" + at.addr() + ")/redfence?parseTime=true",
			secret: "CREATE DATABASE redfence CHARACTER SET utf8mb4;\n" +
				"GRANT ALL ON *.* TO redfence@'127.0.0.1' IDENTIFIED BY '" + at.password + "' WITH GRANT OPTION;\n",
			setup: slices.Concat([]string{install}, common, []string{"--skip-test-db"}),
			serve: slices.Concat([]string{daemon}, common, []string{
				"--bind-address=127.0.0.1", "--port=" + at.port, "--socket=socket", "--init-file=" + at.path("secret"),
			}, flags),
			stopSignal: "KILL",
		}
	})
}
