# An application of delayed_job. test_libraries.py explains the commands.
require "active_record"
require "delayed_job_active_record"
require "erb"

ActiveRecord::Base.establish_connection(adapter: "postgresql", database: ENV.fetch("PGDATABASE"))
Delayed::Worker.destroy_failed_jobs = false
Delayed::Worker.max_attempts = 2
Delayed::Worker.sleep_delay = 0.1

class SendJob
  def initialize(name)
    @name = name
  end

  def perform
    database = ActiveRecord::Base.connection
    error = database.select_value("select public.run(#{database.quote(@name)})")
    Process.kill("KILL", Process.pid) if error == "crash"
    raise error if error
  end

  def reschedule_at(now, _attempts) = now
end

# The library's migration is a template, which Rails' generator would fill in.
def install
  migration_version = "[#{ActiveRecord::Migration.current_version}]"
  template = Gem.find_files("generators/delayed_job/templates/migration.rb").first
  eval(ERB.new(File.read(template)).result(binding), TOPLEVEL_BINDING)
  ActiveRecord::Migration.suppress_messages { CreateDelayedJobs.migrate(:up) }
end

command, *names = ARGV
install if command == "install"
names.each { |name| Delayed::Job.enqueue(SendJob.new(name)) }
Delayed::Worker.new(quiet: true).start if command == "work"
