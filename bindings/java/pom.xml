<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>linnet</groupId>
  <artifactId>linnet-runtime</artifactId>
  <version>0.1.0</version>
  <name>Linnet</name>
  <description>Speak, and run ONNX and LEF models, on the device</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
    </license>
  </licenses>

  <properties>
    <!-- CMake's folder. The tests take liblinnet_jni.so and the command line from it. -->
    <linnet.build>${project.basedir}/../../build</linnet.build>
    <excludedGroups>full</excludedGroups>
    <maven.compiler.release>8</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2000-01-01T00:00:00Z</project.build.outputTimestamp>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.5</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${linnet.build}/java</directory>
    <plugins>
      <plugin>
        <artifactId>maven-clean-plugin</artifactId>
        <version>3.5.0</version>
      </plugin>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.5.0</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <!-- Newer compilers call release 8 obsolete, but it is what Android 8.1 has. -->
            <arg>-Xlint:-options</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <!-- The JVM only prints its warnings, so NativeChecks reads them from this log. -->
          <argLine>
            -Xcheck:jni -XX:+UnlockDiagnosticVMOptions -XX:+LogVMOutput
            "-XX:LogFile=${project.build.directory}/jvm.log"
            "-Djava.library.path=${linnet.build}"
          </argLine>
          <environmentVariables>
            <LC_ALL>C.UTF-8</LC_ALL>
          </environmentVariables>
          <systemPropertyVariables>
            <linnet.build>${linnet.build}</linnet.build>
            <linnet.fixtures>${project.basedir}/../../tests/fixtures</linnet.fixtures>
            <linnet.jvmLog>${project.build.directory}/jvm.log</linnet.jvmLog>
            <linnet.version>${project.version}</linnet.version>
          </systemPropertyVariables>
          <failIfNoTests>true</failIfNoTests>
          <forkedProcessTimeoutInSeconds>900</forkedProcessTimeoutInSeconds>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.5.1</version>
        <configuration>
          <archive>
            <manifestEntries>
              <Automatic-Module-Name>linnet</Automatic-Module-Name>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <version>3.2.0</version>
      </plugin>
    </plugins>
  </build>
</project>
