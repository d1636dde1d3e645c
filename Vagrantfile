# Three nodes from the deb: run packaging/release, then `vagrant up`. See docs/install.md.
require "fileutils"
require "securerandom"

addresses = (1..3).map { |n| "192.168.56.#{10 + n}" }
deb = Dir.glob("dist/carillon_*.deb", base: __dir__).map { |name| File.join(__dir__, name) }.max_by { |path| File.mtime(path) }

# Git ignores .vagrant.
key = File.join(__dir__, ".vagrant", "cluster.key")
FileUtils.mkdir_p(File.dirname(key))
File.write(key, "#{SecureRandom.hex(32)}\n", perm: 0o600) unless File.exist?(key)

Vagrant.configure("2") do |config|
  config.vm.box = "bento/debian-12"
  config.vm.synced_folder ".", "/vagrant", disabled: true

  # Not an error of the file itself, so that `vagrant destroy` works without the package.
  if deb
    config.vm.provision "file", source: deb, destination: "/home/vagrant/carillon.deb"
  else
    config.trigger.before [:up, :provision], warn: "dist/ holds no deb: run packaging/release first", abort: true
  end
  config.vm.provision "file", source: key, destination: "/home/vagrant/cluster.key"

  addresses.each.with_index(1) do |address, n|
    config.vm.define "node#{n}" do |node|
      node.vm.hostname = "node#{n}"
      node.vm.network "private_network", ip: address
      node.vm.provision "shell", path: "packaging/provision", env: { "THRIFT_ADDR" => "127.0.0.1:9090" },
                                 args: ["/home/vagrant/carillon.deb", "/home/vagrant/cluster.key", address, *addresses]
    end
  end
end
