<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <image id="0" name="a.jpg"><tag label="horse" source="manual"/><tag label="donkey" source="manual"/></image>
  <image id="1" name="b.jpg"><tag label="mule" source="manual"/></image>
  <image id="2" name="c.jpg"><tag label="horse" source="manual"/><tag label="mule" source="manual"/></image>
</annotations>
