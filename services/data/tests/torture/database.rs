//! The database under torture, and the harm that can be done to it from within.

use std::path::PathBuf;
use std::time::Duration;

use playkernel::ServiceResult;
use playkernel_testkit::Postgres;

/// The statements that can be made to fail for one player, and the row that names that player.
pub const STATEMENTS: [(&str, &str); 6] = [
    ("UPDATE OF data ON playkernel_profiles", "NEW"),
    ("UPDATE OF owner ON playkernel_profiles", "NEW"),
    ("INSERT ON playkernel_letters", "NEW"),
    ("DELETE ON playkernel_letters", "OLD"),
    ("INSERT ON playkernel_requests", "NEW"),
    ("INSERT ON playkernel_entries", "NEW"),
];

pub enum Database {
    Sqlite(PathBuf),
    Postgres(Postgres, String),
}

impl Database {
    /// Adds the triggers that make statements fail. The tables must be there.
    pub fn plant_triggers(&self) -> ServiceResult {
        self.run("CREATE TABLE failing (statement integer, player text)")?;
        for (index, (event, row)) in STATEMENTS.iter().enumerate() {
            let trigger = format!("CREATE TRIGGER fail{index} BEFORE {event} FOR EACH ROW");
            let applies = format!("EXISTS (SELECT 1 FROM failing WHERE statement = {index} AND player = {row}.player)");
            self.run(&match self {
                Self::Sqlite(_) => format!("{trigger} WHEN {applies} BEGIN SELECT RAISE(ABORT, 'planted'); END"),
                Self::Postgres(..) => format!(
                    "CREATE FUNCTION fail{index}() RETURNS trigger LANGUAGE plpgsql
                    AS $$ BEGIN IF {applies} THEN RAISE 'planted'; END IF; RETURN {row}; END $$;
                    {trigger} EXECUTE FUNCTION fail{index}()"
                ),
            })?;
        }
        Ok(())
    }

    /// Makes one of the statements fail for the players and records whose ids end in `digit`, in place of any before.
    pub fn fail(&self, statement: usize, digit: u8) -> ServiceResult {
        self.run(&format!(
            "DELETE FROM failing;
            INSERT INTO failing SELECT {statement}, player FROM playkernel_profiles WHERE player LIKE '%{digit}'"
        ))
    }

    pub fn stop_failing(&self) -> ServiceResult {
        self.run("DELETE FROM failing")
    }

    /// Puts a byte that MessagePack never uses before each row whose player's id ends in `digit`.
    pub fn damage(&self, digit: u8) -> ServiceResult {
        let damaged = match self {
            Self::Sqlite(_) => "unhex('c1' || hex(data))",
            Self::Postgres(..) => r"'\xc1'::bytea || data",
        };
        self.repair()?;
        for tens in ["", "1", "2", "3", "4", "5"] {
            self.run(&format!("UPDATE playkernel_profiles SET data = {damaged} WHERE player = 'p{tens}{digit}'"))?;
        }
        Ok(())
    }

    /// Takes that byte away again, from the rows that no server has written since. Nothing fails afterwards.
    pub fn repair(&self) -> ServiceResult {
        self.stop_failing()?;
        let is_damaged = match self {
            Self::Sqlite(_) => "substr(data, 1, 1) = x'c1'",
            Self::Postgres(..) => "get_byte(data, 0) = 193",
        };
        let repair = format!("UPDATE playkernel_profiles SET data = substr(data, 2) WHERE {is_damaged}");
        self.run(&repair)
    }

    fn run(&self, sql: &str) -> ServiceResult {
        match self {
            Self::Sqlite(file) => {
                let connection = rusqlite::Connection::open(file)?;
                connection.busy_timeout(Duration::from_secs(60))?;
                connection.execute_batch(sql)?;
            }
            // In a deadlock with a server, this must not be the one that gives way.
            Self::Postgres(server, name) => _ = server.sql(name, &format!("SET deadlock_timeout = '60s'; {sql}")),
        }
        Ok(())
    }
}
